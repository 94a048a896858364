//! What the model is told: the system prompt, and the user's rules, skills, workflows and subagent profiles.

mod files;
mod front_matter;
mod guidance;
mod loaded;
mod placeholders;
mod rules;
mod skills;

pub use guidance::{Instruction, files_told, news, system_prompt};
pub use loaded::Instructions;
pub use skills::{AllowedTools, Profile, Skill};
