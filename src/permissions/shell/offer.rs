//! What "always" may allow for a command.

pub enum Offer {
    /// Every call of the kind that has this name.
    Kind(String),
    Exact,
    Nothing,
}
