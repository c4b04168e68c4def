# shellcheck shell=sh
# shellcheck source=tests/guest/inside/checks.sh
. /checks.sh
cd /tmp || exit

for compiler in gcc g++ clang clang++; do
    eaves stat -g FLOPS_DP -m -o "$compiler.csv" -- "triad-$compiler" 100013
    check "$compiler: a triad has 2n FLOPs" near "$(figure "$compiler.csv" triad sum flops_dp)" 200026 0
    check "$compiler: they are 512 bits wide" near "$(figure "$compiler.csv" triad sum flops_dp_512)" 200026 1
done
check "masks, broadcasts, gathers and scatters" eaves stat -g FLOPS_DP,FLOPS_SP,DATA,BRANCH -m -- instructions avx512
check "vector and mask registers survive signals" eaves stat -g FLOPS_DP -m -- signals avx512
for case in triad:40 scatter_512:12 masked_512:4; do
    kernel=${case%:*}
    eaves stat -g L2 --source exact -m --machine /small.toml -o cache.csv -- kernels "$kernel" 32000
    check "$kernel: simulated traffic" near "$(figure cache.csv kernel sum l2_bytes)" $((32000 * ${case#*:})) 2
done
finish
