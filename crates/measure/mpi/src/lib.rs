//! MPI jobs on the user's own launcher, with no link to MPI.
//!
//! The *head* is the process that calls the launcher. It has each host map itself ([`survey`]),
//! lays the ranks out ([`layout`]), and gives each its orders and takes its report over TCP
//! ([`supervise`]). [`rank`] is what a process under any launcher can know and do by itself.

pub mod hosts;
pub mod launcher;
pub mod layout;
pub mod net;
pub mod rank;
pub mod supervise;
pub mod survey;

/// Far beyond any job. It bounds what a mistyped number costs.
pub const MAX_RANKS: u32 = 1 << 22;

/// Looks an environment variable up. Tests pass their own.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<String>;

/// This process's variable, unless it is blank.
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
