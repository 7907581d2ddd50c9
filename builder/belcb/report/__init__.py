"""From results to the leaderboard and the error analysis. Start with write.py."""
