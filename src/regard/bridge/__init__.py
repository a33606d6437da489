"""regard's attention inside the models of Hugging Face transformers."""
