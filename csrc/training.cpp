// The kernels around attention in a training step. Compiled once for each instruction set.
#include "export.h"
#include "fused_dropout.h"
#include "fused_softmax.h"
#include "product.h"

namespace regard::fused {

REGARD_RUNNER(dropout, Dropping);
REGARD_RUNNER(product, Products);
REGARD_RUNNER(softmax_error, SoftmaxError);

}  // namespace regard::fused
