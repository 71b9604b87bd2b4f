"""B-PointRend's grow-and-shrink rule (Lei, Li, Liang and Jiang)."""

from maskwright.boundary.rule import RuleParams, grow_and_shrink

__all__ = ["RuleParams", "grow_and_shrink"]
