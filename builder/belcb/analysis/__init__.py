"""From results to statistics, the leaderboard and the error analysis."""
