//! Has the allocator give large buffers back to the system.

/// Once glibc has freed a large buffer, it takes the next ones from each thread's heap and keeps them there. A few
/// edits of a 5 MB file then hold on to 90 MiB. Fixed thresholds turn that off.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(
    unsafe_code,
    reason = "the standard library has no way to tune the allocator"
)]
pub fn return_large_buffers() {
    use std::ffi::c_int;
    const M_TRIM_THRESHOLD: c_int = -1;
    const M_MMAP_THRESHOLD: c_int = -3;
    unsafe extern "C" {
        safe fn mallopt(parameter: c_int, value: c_int) -> c_int;
    }
    mallopt(M_TRIM_THRESHOLD, 2 << 20);
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn return_large_buffers() {}
