//! Embeds the built-in kernels.

fn main() {
    eaves_build::embed_directory("kernels", "kernel");
}
