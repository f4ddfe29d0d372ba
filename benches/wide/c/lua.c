// A Lua script that simulates a warehouse: tables, closures, metatables, strings and sorting.
// The work is the number of deliveries.

#include "guest.h"
#include "lauxlib.h"
#include "lualib.h"

static const char script[] =
    "local deliveries = ...\n"
    "local seed, digest = 1, 0\n"
    "local function random(limit) seed = seed * 48271 % 2147483647 return seed % limit + 1 end\n"
    "local function note(text) for i = 1, #text, 3 do digest = digest * 31 + text:byte(i) end end\n"
    "local Bin = {}\n"
    "Bin.__index = Bin\n"
    "Bin.__lt = function(a, b) return a.count < b.count or a.count == b.count and a.name < b.name end\n"
    "function Bin.new(name) return setmetatable({name = name, count = 0, weight = 0.0}, Bin) end\n"
    "function Bin:add(count) self.count = self.count + count\n"
    "  self.weight = self.weight * 0.5 + math.sqrt(count) end\n"
    "local goods, bins = {'bolt', 'hinge', 'rope', 'lamp', 'plank', 'nail', 'tile'}, {}\n"
    "for delivery = 1, deliveries do\n"
    "  local lines = {}\n"
    "  for i = 1, 3 do lines[i] = goods[random(#goods)] .. random(9) .. '=' .. random(99) end\n"
    "  for name, count in table.concat(lines, ';'):gmatch('(%w+)=(%d+)') do\n"
    "    bins[name] = bins[name] or Bin.new(name)\n"
    "    bins[name]:add(tonumber(count))\n"
    "  end\n"
    "  if delivery % 20 == 0 or delivery == deliveries then\n"
    "    local ranked = {}\n"
    "    for _, bin in pairs(bins) do ranked[#ranked + 1] = bin end\n"
    "    table.sort(ranked)\n"
    "    for _, bin in ipairs(ranked) do\n"
    "      note(('%s %d %d'):format(bin.name:upper(), bin.count, math.floor(bin.weight * 100)))\n"
    "    end\n"
    "    bins = {}\n"
    "  end\n"
    "end\n"
    "return digest\n";

static void run(uint32_t work) {
    static const luaL_Reg libraries[] = {
        {LUA_GNAME, luaopen_base}, {LUA_TABLIBNAME, luaopen_table},
        {LUA_STRLIBNAME, luaopen_string}, {LUA_MATHLIBNAME, luaopen_math},
    };
    lua_State *lua = luaL_newstate();
    for (size_t i = 0; i < COUNT(libraries); i++) luaL_requiref(lua, libraries[i].name, libraries[i].func, 1);
    if (luaL_loadstring(lua, script) != LUA_OK) fail(lua_tostring(lua, -1));
    lua_pushinteger(lua, work);
    lua_call(lua, 1, 1);
    checksum_add(lua_tointeger(lua, -1));
    lua_close(lua);
}
