"""Interactive episodes: a policy offers slates to simulated users, who respond and may leave."""

from recsweep.envs.interactive.environment import InteractiveEnv
from recsweep.envs.interactive.rollout import collect_trajectories
from recsweep.envs.interactive.turn import Plugin, Turn
from recsweep.envs.interactive.users import MatrixUsers

__all__ = ["InteractiveEnv", "MatrixUsers", "Plugin", "Turn", "collect_trajectories"]
