"""What every front door calls: accepting turns, scheduling them, and following them."""
