"""Answers to an operator's questions, all drawn from one pass of the planner. Each is a value that JSON can hold."""
