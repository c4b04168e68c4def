# A triad of 1,000 elements, which is 2,000 FLOPs.
#
#     eaves stat -g FLOPS_DP -m -- julia triad.jl

# eaves names its library when it starts the program. Without eaves, regions do nothing.
const libeaves = get(ENV, "EAVES_LIBRARY", "")

function region(work, name)
    isempty(libeaves) && return work()
    @ccall libeaves.eaves_start(name::Cstring)::Cvoid
    try
        return work()
    finally
        @ccall libeaves.eaves_stop(name::Cstring)::Cvoid
    end
end

triad!(a, b, c, d) = region(() -> (@. a = b + c * d), "triad")

a, input = zeros(1000), fill(1.5, 1000)
triad!(a, input, input, input)
