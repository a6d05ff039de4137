"""The verdict on a group: which model predicts the people best, once its population has been learned."""
