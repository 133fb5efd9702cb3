"""Movies and marks in, tracks out."""
