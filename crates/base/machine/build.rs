//! Embeds the built-in machine files.

fn main() {
    eaves_build::embed_directory("machines", "toml");
}
