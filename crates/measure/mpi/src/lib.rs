//! Starts MPI jobs through the user's own launcher, without linking to MPI.
//!
//! The *coordinator* is the process that calls the launcher, and an *agent* is an eaves that the
//! launcher starts. The coordinator gets each host's topology ([`survey`]), lays the ranks out
//! ([`layout`]), and then sends each agent its work and receives its report over TCP
//! ([`supervise`]). [`rank`] holds what a process under any launcher can find out by itself.

pub mod hosts;
pub mod launcher;
pub mod layout;
pub mod net;
pub mod rank;
pub mod supervise;
pub mod survey;

/// This is far beyond any real job. It bounds the memory that a mistyped number can take.
pub const MAX_RANKS: u32 = 1 << 22;

/// Looks an environment variable up. Tests pass their own.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// This process's variable without surrounding blanks, or `None` if it is unset or blank.
pub fn variable(name: &str) -> Option<String> {
    let value = std::env::var(name).ok()?;
    Some(value.trim().to_owned()).filter(|value| !value.is_empty())
}

#[cfg(test)]
fn from_pairs<'a>(pairs: &'a str) -> impl Fn(&str) -> Option<String> + 'a {
    move |name| {
        pairs.split(' ').find_map(|pair| Some(pair.strip_prefix(name)?.strip_prefix('=')?.into()))
    }
}
