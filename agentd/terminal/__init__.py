"""Drawing on a terminal, as a client of the protocol. Imported only when there is one to draw on."""
