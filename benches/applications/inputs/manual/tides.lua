-- A pandoc filter that turns each block of tidal constituents into a table of high and low waters.

local function constituent(line)
  local name, amplitude, speed, phase = line:match("^(%w+)%s+(%S+)%s+(%S+)%s+(%S+)$")
  return {
    amplitude = tonumber(amplitude),
    speed = math.rad(tonumber(speed)),
    phase = math.rad(tonumber(phase) or error(name .. " has no phase", 0)),
  }
end

local function height(waves, minute)
  local sum = 0
  for _, wave in ipairs(waves) do
    sum = sum + wave.amplitude * math.cos(wave.speed * minute / 60 - wave.phase)
  end
  return sum
end

function CodeBlock(block)
  if not block.classes:includes("tides") then return nil end
  local waves, notes = {}, {}
  for line in block.text:gmatch("[^\n]+") do
    local ok, result = pcall(constituent, line)
    table.insert(ok and waves or notes, result)
  end

  local rows = { "| Day | Time | Water | Height, m |", "|--:|:-:|:--|--:|" }
  local before, now = height(waves, -5), height(waves, 0)
  for minute = 0, tonumber(block.attributes.days) * 1440 - 1, 5 do
    local after = height(waves, minute + 5)
    if (now - before) * (after - now) < 0 then
      rows[#rows + 1] = ("| %d | %02d:%02d | %s | %.2f |"):format(
        minute // 1440 + 1, minute // 60 % 24, minute % 60, now > after and "**high**" or "low", now)
    end
    before, now = now, after
  end
  rows[#rows + 1] = "\n: Left out: " .. table.concat(notes, "; ")
  return pandoc.read(table.concat(rows, "\n"), "markdown").blocks
end
