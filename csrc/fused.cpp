// The small kernels around a scan, and the GRU. Compiled once for each instruction set.
#include "export.h"
#include "fused_convolution.h"
#include "fused_norm.h"
#include "gru_backward.h"
#include "gru_forward.h"

namespace regard::fused {

REGARD_PASSES(convolution, Convolution);
REGARD_PASSES(gru, Gru);
REGARD_PASSES(norm, Norm);

}  // namespace regard::fused
