fn main() {
    println!("cargo::rerun-if-changed=c");
    // Elsewhere there is no eaves, and regions do nothing.
    if std::env::var("CARGO_CFG_TARGET_OS").as_deref() == Ok("linux") {
        let mut stub = cc::Build::new();
        stub.files(["c/markers.c", "c/load.c"]).opt_level(2).compile("eaves");
    }
}
