"""The bicluster gridworld recommender, and its improved preset."""
