"""What each library call does. Declarations only."""
