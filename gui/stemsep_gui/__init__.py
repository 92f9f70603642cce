"""The stemsep window: a queue, a player and a mixer over the job API."""
