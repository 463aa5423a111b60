"""The bicluster gridworld."""

from recsweep.envs.gridworld.environment import GridworldEnv, GridworldVectorEnv

__all__ = ["GridworldEnv", "GridworldVectorEnv"]
