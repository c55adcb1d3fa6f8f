"""What can be said of one person: clothes, colours, posture and what they hold, as facts and in words."""
