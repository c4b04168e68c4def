/* Functions with several nests: one that can be added up, and two that cannot. */
enum { N = 1000 };
double a[N], b[N];
int place[N];

void steps(void) {
    for (int i = 0; i < N; i++) a[i] = 1;
    for (int step = 0; step < 50; step++) {
        for (int i = 0; i < N; i++) b[i] = 2 * a[i];
        for (int i = 0; i < N; i++) a[i] += b[i];
    }
}
void until(int count) {
    for (int step = 0; step < count; step++)
        for (int i = 0; i < N; i++) b[i] += a[i];
}
__attribute__((noipa)) void gather(void) {
    for (int i = 0; i < N; i += 100) b[i] = 0;
    for (int i = 0; i < N; i++) b[i] += a[place[i]];
}

int main(void) {
    for (int round = 0; round < 2000000; round++) gather();
}
