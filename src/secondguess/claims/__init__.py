"""This package splits an answer into claims, aligns them to its tokens, and labels them."""
