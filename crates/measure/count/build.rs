//! Embeds the built-in groups.

fn main() {
    eaves_build::embed_directory("groups", "toml");
}
