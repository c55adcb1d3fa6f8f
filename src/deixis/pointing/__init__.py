"""What pointing needs besides a network: phrases, rays, held moments and their result types. No torch."""
