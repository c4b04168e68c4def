-- usage: lay_out.lua CPU [-O] [-m]
-- Has the installed LIKWID print its tables for a region "triad" of 1,000 FLOPs in a group "G".
package.path = "/usr/share/lua/?.lua;" .. package.path
local likwid = require("likwid")
local cpus, flags = { tonumber(arg[1]) }, table.concat(arg, " ", 2)

local answers = {
    getNameOfGroup = "G",
    getNumberOfEvents = 2,
    getNumberOfMetrics = 1,
    getNameOfEvent = function(_, event) return ({ "FLOPS_DP", "FLOPS_SP" })[event] end,
    getNameOfCounter = function(_, event) return "PMC" .. (event - 1) end,
    getNameOfMetric = "Third [x]",
    getRuntimeOfGroup = 0.5,
    markerRegionTag = "triad",
    markerRegionTime = 0.5,
    markerRegionCount = 1,
    markerRegionCpulist = cpus,
    markerRegionThreads = 1,
    markerRegionGroup = 1,
}
for name, answer in pairs(answers) do
    likwid[name] = type(answer) == "function" and answer or function() return answer end
    _G["likwid_" .. name] = likwid[name]
end

use_csv = flags:find("-O", 1, true) ~= nil
likwid.printOutput({ { { 1000 }, { 0 } } }, { { { 1000 / 3 } } }, cpus, flags:find("-m", 1, true) and 1, true)
