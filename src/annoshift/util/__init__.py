"""What any program needs: errors, atomic files, words, progress and parallel maps."""
