package exact

// pageCache spares look-ups a system call when duplicates keep coming for the same ids. A written page never changes.
// Each page has one place in it, so a miss costs hardly more than it would with no cache.
type pageCache struct {
	capacity uint32
	names    []pageName
	pages    [][pageSize]byte
}

type pageName struct {
	file   *pageFile
	number int64
}

func (c *pageCache) get(name pageName) ([]byte, error) {
	if c.pages == nil {
		c.names, c.pages = make([]pageName, c.capacity), make([][pageSize]byte, c.capacity)
	}
	place := (name.file.salt + uint32(name.number)) % c.capacity
	page := c.pages[place][:]
	if c.names[place] != name {
		c.names[place] = pageName{}
		if err := name.file.read(name.number, page); err != nil {
			return nil, err
		}
		c.names[place] = name
	}
	return page, nil
}
