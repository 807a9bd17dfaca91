"""What the model is told: the system prompt, and the templates of users' prompts."""
