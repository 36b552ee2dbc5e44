"""What people read: a profile's joined tables, the paper and the HTML pages."""
