"""The online task: whole episodes with held-out users, scored by their returns."""
