"""The minimum cut of an 8-connected grid, by the search trees of Boykov and Kolmogorov (2004)."""

import numpy as np

from maskwright.threads import compiled

# (rows, columns) to each neighbour. Direction 7 - k is the reverse of direction k.
DIRECTIONS = ((-1, -1), (-1, 0), (-1, 1), (0, -1), (0, 1), (1, -1), (1, 0), (1, 1))

_SOURCE, _FREE, _SINK = 1, 0, -1
_ROOT, _ORPHAN = 8, 9  # values of `parent` beside the eight directions
_FAR = 1 << 30


def graph_cut(preference: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return the (H, W) boolean mask of least cost.

    Args:
        preference: (H, W), what a pixel costs outside the mask less what it costs inside.
        edges: (H, W, 8), the cost when a pixel is inside and its neighbour in that direction is
            outside. Non-negative; edges that leave the grid play no part.

    Infinite values are hard constraints, which some mask must be able to meet.
    """
    height, width = preference.shape
    # A frame of unconnected nodes spares the kernels all bounds checks.
    terminal = np.pad(preference.astype(np.float32), 1)
    capacity = np.pad(edges.astype(np.float32, copy=False), ((1, 1), (1, 1), (0, 0)))
    for k, (dy, dx) in enumerate(DIRECTIONS):
        if dy:
            capacity[1 if dy < 0 else height, :, k] = 0
        if dx:
            capacity[:, 1 if dx < 0 else width, k] = 0
    steps = np.array([dy * (width + 2) + dx for dy, dx in DIRECTIONS])
    tree = _max_flow(terminal.ravel(), capacity.reshape(-1, 8), steps)
    return tree.reshape(terminal.shape)[1:-1, 1:-1] == _SOURCE


@compiled
def _max_flow(terminal: np.ndarray, capacity: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Saturate the graph in place, and return the tree that each node ends in."""
    size = len(terminal)
    tree = np.zeros(size, np.int8)
    parent = np.full(size, _ROOT, np.int8)
    checked = np.zeros(size, np.int32)  # the last round in which `depth` was known to be right
    depth = np.ones(size, np.int32)
    orphans = np.empty(size, np.int32)
    queue = np.empty(size + 1, np.int32)  # a ring of the nodes whose tree may still grow
    queued = np.zeros(size, np.bool_)
    head = tail = now = 0
    for node in range(size):
        if terminal[node] != 0:
            tree[node] = _SOURCE if terminal[node] > 0 else _SINK
            queue[tail], queued[node] = node, True
            tail += 1

    while head != tail:
        node = queue[head]
        side, bridge = tree[node], -1
        for k in range(8 if side != _FREE else 0):
            other = node + steps[k]
            room = capacity[node, k] if side == _SOURCE else capacity[other, 7 - k]
            if room <= 0 or tree[other] == side:
                continue
            if tree[other] != _FREE:
                bridge = k
                break
            tree[other], parent[other] = side, 7 - k
            checked[other], depth[other] = checked[node], depth[node] + 1
            if not queued[other]:
                queue[tail], queued[other] = other, True
                tail = (tail + 1) % len(queue)
        if bridge < 0:
            queued[node] = False
            head = (head + 1) % len(queue)
            continue

        now += 1
        if side == _SINK:
            node, bridge = node + steps[bridge], 7 - bridge
        count = _augment(node, bridge, terminal, capacity, steps, parent, orphans)
        while count:
            count -= 1
            node = orphans[count]
            if _adopt(node, now, capacity, steps, tree, parent, checked, depth):
                continue
            side, tree[node] = tree[node], _FREE
            for k in range(8):
                other = node + steps[k]
                if tree[other] != side:
                    continue
                room = capacity[other, 7 - k] if side == _SOURCE else capacity[node, k]
                if room > 0 and not queued[other]:
                    queue[tail], queued[other] = other, True
                    tail = (tail + 1) % len(queue)
                if parent[other] == 7 - k:
                    parent[other], orphans[count] = _ORPHAN, other
                    count += 1
    return tree


@compiled
def _augment(
    start: int,
    bridge: int,
    terminal: np.ndarray,
    capacity: np.ndarray,
    steps: np.ndarray,
    parent: np.ndarray,
    orphans: np.ndarray,
) -> int:
    """Fill the path through an edge from the source's tree to the sink's; count the orphans."""
    end = start + steps[bridge]
    flow = capacity[start, bridge]
    for side in (_SOURCE, _SINK):
        node = start if side == _SOURCE else end
        while parent[node] != _ROOT:
            k = parent[node]
            above = node + steps[k]
            flow = min(flow, capacity[above, 7 - k] if side == _SOURCE else capacity[node, k])
            node = above
        flow = min(flow, abs(terminal[node]))

    capacity[start, bridge] -= flow
    capacity[end, 7 - bridge] += flow
    count = 0
    for side in (_SOURCE, _SINK):
        node = start if side == _SOURCE else end
        while parent[node] != _ROOT:
            k = parent[node]
            above = node + steps[k]
            capacity[above, 7 - k] -= side * flow
            capacity[node, k] += side * flow
            if (capacity[above, 7 - k] if side == _SOURCE else capacity[node, k]) <= 0:
                parent[node], orphans[count] = _ORPHAN, node
                count += 1
            node = above
        terminal[node] -= side * flow
        if terminal[node] == 0:
            parent[node], orphans[count] = _ORPHAN, node
            count += 1
    return count


@compiled
def _adopt(
    node: int,
    now: int,
    capacity: np.ndarray,
    steps: np.ndarray,
    tree: np.ndarray,
    parent: np.ndarray,
    checked: np.ndarray,
    depth: np.ndarray,
) -> bool:
    """Hang an orphan on the neighbour nearest to its tree's terminal, if any still reaches it."""
    side, best = tree[node], _FAR
    for k in range(8):
        other = node + steps[k]
        room = capacity[other, 7 - k] if side == _SOURCE else capacity[node, k]
        if tree[other] != side or room <= 0:
            continue
        above, length = other, 0
        while checked[above] != now and parent[above] < _ROOT:
            above += steps[parent[above]]
            length += 1
        if checked[above] != now:
            if parent[above] == _ORPHAN:
                continue
            checked[above], depth[above] = now, 1
        length += depth[above]
        if length < best:
            best, direction = length, k
        while checked[other] != now:
            checked[other], depth[other] = now, length
            other += steps[parent[other]]
            length -= 1
    if best == _FAR:
        return False
    parent[node], checked[node], depth[node] = direction, now, best + 1
    return True
