"""What every layer needs: errors, safe writing, progress and threads."""
