// Integer recurrences for the tests of `eaves model`.
typedef unsigned long word;

word by_prime(long n, const word *w) {
    word h = 1;
    for (long i = 0; i < n; i++) h = (h * 1000003) ^ w[i];
    return h;
}

word by_31(long n, const word *w) {
    word h = 1;
    for (long i = 0; i < n; i++) h = h * 31 + w[i];
    return h;
}

word of_bytes(long n, const unsigned char *c) {
    word h = 14695981039346656037UL;
    for (long i = 0; i < n; i++) h = (h ^ c[i]) * 1099511628211UL;
    return h;
}

void xorshift(long n, word *w) {
    word x = 88172645463325252UL;
    for (long i = 0; i < n; i++) {
        x ^= x << 13;
        x ^= x >> 7;
        w[i] = x;
    }
}

void independent(long n, word *restrict out, const word *w) {
    for (long i = 0; i < n; i++) out[i] = w[i] * 31 + i;
}
