// Loops of nothing but multiply-adds on the widest vectors, for peak.py to time. Each returns the
// number of operations that it did.

#if defined(__AVX512BW__)
#define BITS 512
#elif defined(__AVX2__)
#define BITS 256
#else
#define BITS 128
#endif

#define QUOTE(text) #text
#define DESCRIBE(bits, instructions) QUOTE(bits) "-bit " instructions

// Without this, Clang may split 512-bit vectors in two for the CPUs that it tunes to 256 bits.
#define FULL_WIDTH __attribute__((min_vector_width(BITS)))

// Twelve independent chains hide the latency of two units, and fit in sixteen registers.
enum { Chains = 12, Lanes = BITS / 32 };

typedef float Floats __attribute__((vector_size(BITS / 8)));
static volatile Floats floats;

const char *multiplyFloatsInstructions = DESCRIBE(BITS, "FMA");

FULL_WIDTH long multiplyFloats(long steps) {
  Floats factor = floats, sums[Chains];
  for (int chain = 0; chain < Chains; ++chain)
    sums[chain] = floats;
  for (long step = 0; step < steps; ++step)
    for (int chain = 0; chain < Chains; ++chain)
      sums[chain] = __builtin_elementwise_fma(sums[chain], factor, factor);
  for (int chain = 0; chain < Chains; ++chain)
    floats = sums[chain];
  return 2 * Lanes * Chains * steps;
}

#if defined(__x86_64__)
typedef int Integers __attribute__((vector_size(BITS / 8)));
static volatile Integers integers;

// In assembly, because a compiler would hoist the products out of the loop, or split vpdpwssd.
#if BITS == 512 && defined(__AVX512VNNI__)
#define NAME "vpdpwssd"
#define MULTIPLY_ADD "vpdpwssd %2, %2, %0"
#elif BITS == 256 && defined(__AVXVNNI__)
#define NAME "vpdpwssd"
#define MULTIPLY_ADD "%{vex%} vpdpwssd %2, %2, %0"
#elif defined(__AVX__)
#define NAME "vpmaddwd and vpaddd"
#define MULTIPLY_ADD "vpmaddwd %2, %2, %1; vpaddd %1, %0, %0"
#else
#define NAME "pmaddwd and paddd"
#define MULTIPLY_ADD "movdqa %2, %1; pmaddwd %2, %1; paddd %1, %0"
#endif

const char *multiplyWordsInstructions = DESCRIBE(BITS, NAME);

FULL_WIDTH long multiplyWords(long steps) {
  Integers factor = integers, products, sums[Chains];
  for (int chain = 0; chain < Chains; ++chain)
    sums[chain] = integers;
  for (long step = 0; step < steps; ++step)
    for (int chain = 0; chain < Chains; ++chain)
      __asm__(MULTIPLY_ADD : "+x"(sums[chain]), "=&x"(products) : "x"(factor));
  for (int chain = 0; chain < Chains; ++chain)
    integers = sums[chain];
  // A lane takes two products and two sums.
  return 4 * Lanes * Chains * steps;
}
#endif
