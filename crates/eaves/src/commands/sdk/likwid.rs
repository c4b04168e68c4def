//! What `--likwid` adds to a prefix.

use super::prefix::Prefix;

pub fn install(_: &Prefix) -> anyhow::Result<()> {
    anyhow::bail!("this eaves has no stand-ins for LIKWID")
}
