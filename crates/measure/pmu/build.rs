//! Embeds the built-in event tables.

fn main() {
    eaves_build::embed_directory("cpus", "toml");
}
