//! Two threads each do a triad of 1,000 elements, which is 2,000 FLOPs.
//!
//!     cargo build --release --example triad
//!     eaves stat -g FLOPS_DP -m -- target/release/examples/triad

use std::hint::black_box;

fn triad() {
    let [mut a, b, c, d] = black_box([[1.5; 1000]; 4]);
    let _region = eaves_regions::region("triad");
    for (i, a) in black_box(&mut a).iter_mut().enumerate() {
        *a = b[i] + c[i] * d[i];
    }
    black_box(&a);
}

fn main() {
    let both = eaves_regions::process_region(c"both");
    std::thread::scope(|threads| {
        threads.spawn(triad);
        triad();
    });
    drop(both);
    match eaves_regions::read("triad", "flops_dp") {
        Ok(flops) => println!("{flops} FLOPs on this thread"),
        Err(why) => println!("{why}"),
    }
}
