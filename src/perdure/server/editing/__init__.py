"""The canvas's side of the server. It keeps no state: each request brings the text of the draft."""
