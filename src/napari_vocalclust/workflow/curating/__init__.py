"""What helps an expert to correct a labeling."""
