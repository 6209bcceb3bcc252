//! Published prompts and agents.
