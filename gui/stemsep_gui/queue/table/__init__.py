"""The queue on the screen: its rows, columns and headings, and the Queue menu."""
