//! Names the library, so that a process that meets it under two paths loads it once, and keeps it loaded for good.
//! Sets `stands_in` on the targets for which `loading` is written.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(stands_in)");
    let [os, libc, arch] =
        ["OS", "ENV", "ARCH"].map(|key| std::env::var(format!("CARGO_CFG_TARGET_{key}")).unwrap_or_default());
    if os == "linux" {
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libanystride_cublas.so,-z,nodelete");
        if libc == "gnu" && ["x86_64", "aarch64"].contains(&arch.as_str()) {
            println!("cargo::rustc-cfg=stands_in");
        }
    }
}
