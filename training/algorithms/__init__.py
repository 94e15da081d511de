"""The learners: Stable-Baselines3 algorithms that learn from every seat they hold."""
