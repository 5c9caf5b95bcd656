//! Runs plain loops on the CPU's wider vectors, which a portable binary may not assume.

/// How a CPU multiplies and adds.
#[derive(Clone, Copy)]
pub struct Cpu {
    is_fused: bool,
}

impl Cpu {
    /// `a × b + c`, in one instruction if there is one. Emulating it would take far longer.
    #[inline(always)]
    pub fn multiply_add(self, a: f32, b: f32, c: f32) -> f32 {
        if self.is_fused { a.mul_add(b, c) } else { a * b + c }
    }
}

/// Runs `work`, compiled a second time for x86 CPUs with AVX2. That reaches only code which is
/// inlined, so mark the closure and what it calls `#[inline(always)]`.
#[inline(always)]
pub fn vectorised<T>(work: impl FnOnce(Cpu) -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma") {
        #[target_feature(enable = "avx2,fma")]
        fn with_avx2<T>(work: impl FnOnce(Cpu) -> T) -> T {
            work(Cpu { is_fused: true })
        }
        #[allow(unsafe_code)]
        // SAFETY: the CPU has both features, as was just checked.
        return unsafe { with_avx2(work) };
    }
    work(Cpu { is_fused: cfg!(target_arch = "aarch64") })
}
