"""What a user can set: the job and its search space."""
