"""The steps of a learning machine on a bench: `design`, then `hidden_layer`, then `in_light`.

Each step takes what it needs, and returns what it makes. Training and scoring are in `labelm.machine`.
"""
