"""
Levels
======

Reads a file.
"""
import matplotlib.pyplot as plt

levels = [int(word) for word in open("levels.txt").read().split()]
print("total", sum(levels))

# %%
# And draws it.
plt.figure(figsize=(1, 1))
plt.plot(levels)
