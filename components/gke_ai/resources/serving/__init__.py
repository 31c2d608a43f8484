"""Model servers, chat pages and their public addresses."""
