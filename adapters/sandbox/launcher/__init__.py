"""The small Python process that confines itself and then becomes the command.

Every command waits for it to start, so these modules import only each other and the cheapest parts of
the standard library: not typing, contextlib, enum, signal or socket.
"""
