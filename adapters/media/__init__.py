"""Images and PDFs."""
