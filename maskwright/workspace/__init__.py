"""The only code that reads or writes OUT. The command and the page are two fronts on it."""

from maskwright.workspace.batch import Summary
from maskwright.workspace.project import Settings, Status, Workspace, open_workspace
from maskwright.workspace.runner import Runner

__all__ = ["Runner", "Settings", "Status", "Summary", "Workspace", "open_workspace"]
